apiVersion: v2
name: moorage
description: A VM placement scheduler for OpenStack Nova that never overbooks and always says why
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
