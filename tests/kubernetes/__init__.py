"""Moorage on a real kube-apiserver, and the deployment files."""
