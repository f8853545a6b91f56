"""The inputs and results of shadow mode, explanations, drains and replays."""
