// Package clustertest tests submit, status, cancel and agent as their user
// would: the built binary, an ordinary account and the real Slurm that
// `.ci/slurm start` provides. Only the container runtime and TensorRT-LLM's
// launch scripts are stand-ins, in testdata.
package clustertest
