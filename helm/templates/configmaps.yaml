apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "moorage.metadata" (list . "settings" dict) | nindent 2 }}
data:
  settings.json: {{ toJson .Values.settings | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "moorage.metadata" (list . "pipelines" dict) | nindent 2 }}
{{- with .Values.pipelines }}
data:
  {{- range $name, $spec := . }}
  {{ $name }}.json: {{ dict "kind" "Pipeline" "metadata" (dict "name" $name) "spec" $spec | toJson | quote }}
  {{- end }}
{{- end }}
