"""The function that serving, replay and what-if all call. It does no I/O and reads no clock."""
