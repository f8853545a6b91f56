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
{{- $binds := or (has "pods" .Values.domains) (has "machines" .Values.domains) -}}
{{- if and $binds (not .Values.controllers.enabled) }}{{ fail "the domains pods and machines need controllers.enabled" }}{{ end -}}
worker: {replicas: {{ .Values.worker.replicas }}, token: {{ or $binds (not (empty .Values.kubernetes.watch)) }}}
{{- range list "controllers" "web" }}
{{- if (get $.Values .).enabled }}
{{ . }}: {replicas: {{ (get $.Values .).replicas }}, token: {{ and $binds (eq . "controllers") }}}
{{- end }}
{{- end }}
{{- if .Values.mirror.enabled }}
mirror: {replicas: 1, token: true}
{{- end }}
{{- end }}

{{/* The cluster-wide rules of each part, as YAML. */}}
{{- define "moorage.clusterRules" -}}
{{- $watch := .Values.kubernetes.watch }}
{{- $pods := has "pods" .Values.domains }}{{ $machines := has "machines" .Values.domains -}}
worker:
  {{- if and (has "hypervisors" $watch) (has "nova" .Values.domains) }}
  - {apiGroups: [kvm.cloud.sap], resources: [hypervisors], verbs: [list, watch]}
  {{- end }}
  {{- if has "knowledge" $watch }}
  - {apiGroups: [cortex.cloud], resources: [knowledges], verbs: [list, watch]}
  {{- end }}
  {{- if has "cortex-pipelines" $watch }}
  - {apiGroups: [cortex.cloud], resources: [pipelines], verbs: [list, watch]}
  {{- end }}
  {{- if $pods }}
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  {{- end }}
  {{- if $machines }}
  - {apiGroups: [compute.ironcore.dev], resources: [machinepools], verbs: [list, watch]}
  {{- end }}
controllers:
  {{- if $pods }}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  {{- end }}
  {{- if $machines }}
  - {apiGroups: [compute.ironcore.dev], resources: [machines], verbs: [list, watch, patch]}
  {{- end }}
  {{- if or $pods $machines }}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- end }}
{{- end }}

{{/* What picks this release's series in PromQL. */}}
{{- define "moorage.series" -}}
namespace="{{ .Release.Namespace }}",job="{{ include "moorage.name" . }}-metrics"
{{- end }}
