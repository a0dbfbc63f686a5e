MODEL_PATH_DICT = {
    "small": "Small/Small-1B",
    "absent": "Absent-7B",
}
