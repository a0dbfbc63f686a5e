/* A stand-in for libcuda.so.1 that shows its allocations to the NVML stand-in. */
#include <stdio.h>
#include <stdlib.h>

enum { OK = 0, OUT_OF_MEMORY = 2 };
static const size_t total = (size_t)80 << 30;
static size_t used;

static int show(size_t bytes) {
  FILE *script = fopen(getenv("NVML_STANDIN_SCRIPT"), "a");
  fprintf(script, "set 0 used %zu\n", used = bytes);
  return fclose(script);
}

int cuInit(unsigned flags) { return OK; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return OK; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &used; return OK; }
int cuDevicePrimaryCtxReset_v2(int device) { return show(0); }
int cuCtxSetCurrent(void *context) { return OK; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = total; return OK; }
int cuMemAlloc_v2(unsigned long long *address, size_t size) { return used + size > total ? OUT_OF_MEMORY : show(used + size); }
int cuGetErrorName(int code, const char **name) { *name = "CUDA_ERROR_OUT_OF_MEMORY"; return OK; }
int cuGetErrorString(int code, const char **text) { *text = "out of memory"; return OK; }
