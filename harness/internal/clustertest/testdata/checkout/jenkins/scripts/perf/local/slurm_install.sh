# WHEEL_OUT_OF_SIGHT plays a node on which the wheel's mount has gone stale.
if [[ $INSTALL_MODE == wheel && -f $WHEEL_PATH && -z $WHEEL_OUT_OF_SIGHT ]]; then
  pip install "$WHEEL_PATH"
else
  echo "ERROR: No wheel file found in $llmSrcNode/build, falling back to source install"
fi
