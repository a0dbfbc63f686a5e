mkdir -p "$testOutputDir"
srun "${srunArgs[@]}" --kill-on-bad-exit=1 -N "$totalNodes" -n "$totalNodes" --ntasks-per-node=1 bash "$runScript" || {
  echo "Error: Aggregated test failed."
  scancel "$SLURM_JOB_ID"
  exit 1
}
echo "Aggregated test completed successfully"
