"""Traffic at three workers while things fail, and a checker for what they promised."""
