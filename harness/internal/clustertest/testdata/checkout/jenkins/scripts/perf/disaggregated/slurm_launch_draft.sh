give_up() {
  echo "Error: $1"
  scancel "$SLURM_JOB_ID"
  exit 1
}
# role NAME NODE [OPTION...]
role() {
  DISAGG_SERVING_TYPE=$1 srun "${srunArgs[@]}" --kill-on-bad-exit=1 -N 1 -n 1 --ntasks-per-node=1 --relative="$2" "${@:3}" bash "$runScript"
}

mkdir -p "$testOutputDir"
srun "${srunArgs[@]}" -N "$totalNodes" -n "$totalNodes" --ntasks-per-node=1 bash "$installScript" &>"$jobWorkspace/install.log" ||
  give_up "Failed to run installation."
role GEN_0 0 &>"$testOutputDir/gen_server_0.log" &
for ((i = 0; i < numCtxServers; i++)); do
  { role "CTX_$i" $((i + 1)) &>"$testOutputDir/ctx_server_$i.log" || touch "$testOutputDir/dead"; } &
done
role BENCHMARK 0 --overlap || give_up "Benchmark failed."
echo "Disagg server and benchmark completed successfully"
