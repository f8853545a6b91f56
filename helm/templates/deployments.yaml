{{- range $part, $shape := include "moorage.parts" . | fromYaml }}
{{- $component := dict "app.kubernetes.io/component" $part }}
{{- $selector := include "moorage.selector" $ | fromYaml | merge (deepCopy $component) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "moorage.metadata" (list $ $part $component) | nindent 2 }}
spec:
  replicas: {{ $shape.replicas }}
  {{- if eq $part "mirror" }}
  # Two mirrors would undo each other's writes.
  strategy: {type: Recreate}
  {{- else }}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  {{- end }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge (deepCopy $selector) (include "moorage.labels" $ | fromYaml) $.Values.podLabels | toJson }}
      annotations:
        checksum/settings: {{ toJson $.Values.settings | sha256sum | quote }}
        {{- with $.Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "moorage.pod" (list $ $part $shape.token) | nindent 6 }}
{{- if and $.Values.disruptionBudget.enabled (gt (int $shape.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "moorage.metadata" (list $ $part $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  # While the database is down no pod is ready, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $selector }}
{{- end }}
{{- end }}
