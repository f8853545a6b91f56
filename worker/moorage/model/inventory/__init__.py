"""What sources report: hosts, flavors, telemetry, and Kubernetes nodes and pods."""
