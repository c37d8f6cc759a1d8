"""The practice device at its hardest: the second of two, with no float64 and little memory."""

HARD_CASE = {
    "TENSORTRAIL_DEVICE": "sim:1",
    "TENSORTRAIL_SIM_DEVICES": "2",
    "TENSORTRAIL_SIM_FP64": "0",
    "TENSORTRAIL_SIM_MEMORY": str(10**9),
}
