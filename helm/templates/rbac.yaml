{{- range $part, $_ := include "moorage.parts" . | fromYaml }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "moorage.metadata" (list $ $part dict) | nindent 2 }}
automountServiceAccountToken: false
{{- end }}

{{- if .Values.rbac.create }}
{{- $watch := .Values.kubernetes.watch }}
{{- $name := include "moorage.name" . }}
{{- range $part, $rules := include "moorage.clusterRules" . | fromYaml }}
{{- if $rules }}
{{- /* These names are cluster-wide, so they hold the namespace. */}}
{{- $role := printf "%s:%s-%s" $.Release.Namespace $name $part }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "moorage.labels" $ | nindent 4 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "moorage.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-{{ $part }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}

{{- range $part, $wanted := dict "worker" (has "pipelines" $watch) "mirror" .Values.mirror.enabled }}
{{- if $wanted }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "moorage.metadata" (list $ $part dict) | nindent 2 }}
rules:
  {{- if eq $part "worker" }}
  - {apiGroups: [moorage.dev], resources: [pipelines], verbs: [list, watch]}
  - {apiGroups: [moorage.dev], resources: [pipelines/status], verbs: [patch]}
  {{- else }}
  - apiGroups: [moorage.dev]
    resources: [decisions, reservations, flavorgroupcapacities]
    verbs: [list, create, patch, delete]
  - apiGroups: [moorage.dev]
    resources: [decisions/status, reservations/status, flavorgroupcapacities/status]
    verbs: [patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "moorage.metadata" (list $ $part dict) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-{{ $part }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-{{ $part }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}
