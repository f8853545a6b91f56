{{/* Short enough for the longest suffix, "-controllers". */}}
{{- define "moorage.name" -}}
{{- ternary .Release.Name (printf "%s-moorage" .Release.Name) (contains "moorage" .Release.Name) | replace "." "-" | trunc 51 | trimSuffix "-" -}}
{{- end }}

{{- define "moorage.selector" -}}
app.kubernetes.io/name: moorage
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "moorage.labels" -}}
{{ include "moorage.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root, a suffix for the name, and more labels. */}}
{{- define "moorage.metadata" -}}
{{- $root := index . 0 -}}
name: {{ include "moorage.name" $root }}-{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "moorage.labels" $root | fromYaml | merge (deepCopy (index . 2)) | toYaml | nindent 2 }}
{{- end }}

{{/* The enabled parts, as YAML. Each is named after its command. */}}
{{- define "moorage.parts" -}}
worker: {replicas: {{ .Values.worker.replicas }}, token: {{ not (empty .Values.kubernetes.watch) }}}
{{- range list "controllers" "web" }}
{{- if (get $.Values .).enabled }}
{{ . }}: {replicas: {{ (get $.Values .).replicas }}, token: false}
{{- end }}
{{- end }}
{{- if .Values.mirror.enabled }}
mirror: {replicas: 1, token: true}
{{- end }}
{{- end }}

{{/* What picks this release's series in PromQL. */}}
{{- define "moorage.series" -}}
namespace="{{ .Release.Namespace }}",job="{{ include "moorage.name" . }}-metrics"
{{- end }}
