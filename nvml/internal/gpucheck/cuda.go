//go:build linux && cgo

package main

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stddef.h>

// The driver's API is looked up by hand, so that no CUDA toolkit is needed.
static void *cuda;
#define CALL(name, parameters, ...) ((int (*) parameters)dlsym(cuda, #name))(__VA_ARGS__)

static int cuda_open(void) {
	void *context;
	int device, code;
	if (!(cuda = dlopen("libcuda.so.1", RTLD_LAZY))) return -1;
	if ((code = CALL(cuInit, (unsigned), 0))) return code;
	if ((code = CALL(cuDeviceGet, (int *, int), &device, 0))) return code;
	if ((code = CALL(cuDevicePrimaryCtxRetain, (void **, int), &context, device))) return code;
	return CALL(cuCtxSetCurrent, (void *), context);
}

static int cuda_allocate(size_t size, unsigned long long *address) {
	int code = cuda_open();
	return code ? code : CALL(cuMemAlloc_v2, (unsigned long long *, size_t), address, size);
}

static int cuda_total(size_t *total) {
	int device, code = CALL(cuDeviceGet, (int *, int), &device, 0);
	return code ? code : CALL(cuDeviceTotalMem_v2, (size_t *, int), total, device);
}

static int cuda_release(void) {
	int device, code = CALL(cuDeviceGet, (int *, int), &device, 0);
	return code ? code : CALL(cuDevicePrimaryCtxReset_v2, (int), device);
}

static const char *cuda_name(int code) {
	const char *name = NULL;
	CALL(cuGetErrorName, (int, const char **), code, &name);
	return name;
}

static const char *cuda_text(int code) {
	const char *text = NULL;
	CALL(cuGetErrorString, (int, const char **), code, &text);
	return text;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"time"
)

const (
	// heldBytes is taken from the first GPU, to give the monitor something to see.
	heldBytes = 1 << 30
	// holdTime spans at least two samples.
	holdTime = 2500 * time.Millisecond
)

func cudaError(code C.int) error {
	switch code {
	case 0:
		return nil
	case -1:
		return errors.New("libcuda.so.1 cannot be loaded")
	}
	return fmt.Errorf("%s: %s", C.GoString(C.cuda_name(code)), C.GoString(C.cuda_text(code)))
}

func allocate(size uint64) error {
	var address C.ulonglong
	return cudaError(C.cuda_allocate(C.size_t(size), &address))
}

// release gives back all that was allocated.
func release() error { return cudaError(C.cuda_release()) }

// exhaust holds some memory and then asks for all that the GPU has. The driver
// refuses at once, so a neighbour on the GPU loses nothing.
func exhaust() error {
	if err := allocate(heldBytes); err != nil {
		return errors.New("no CUDA allocation works here")
	}
	time.Sleep(holdTime)
	var total C.size_t
	if err := cudaError(C.cuda_total(&total)); err != nil {
		return err
	}
	if err := allocate(uint64(total)); err != nil {
		return fmt.Errorf("cuMemAlloc failed with %w", err)
	}
	return errors.New("the GPU granted more memory than it has")
}
