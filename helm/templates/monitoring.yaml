{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "moorage.metadata" (list . "metrics" $monitoring.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "moorage.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: http
      path: /metrics
      interval: {{ $monitoring.serviceMonitor.interval }}
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: component
{{- end }}

{{- if $monitoring.alerts.enabled }}
{{- $parts := include "moorage.parts" . | fromYaml }}
{{- $alerts := .Files.Get "files/alerts.yaml" | replace "RELEASE" (include "moorage.series" .) | fromYaml }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "moorage.metadata" (list . "alerts" $monitoring.alerts.labels) | nindent 2 }}
spec:
  groups:
    - name: {{ include "moorage.name" . }}
      rules:
        {{- range $name, $alert := $alerts }}
        {{- $replicas := dig (default "worker" $alert.part) "replicas" 0 $parts | int }}
        {{- if and (ge $replicas (int (default 1 $alert.replicas))) (not (has $name $monitoring.alerts.disabled)) }}
        - alert: {{ $name }}
          expr: {{ quote $alert.expr }}
          for: {{ get $alert "for" }}
          labels:
            severity: {{ $alert.severity }}
            namespace: {{ quote $.Release.Namespace }}
            scope: {{ quote $.Values.scope }}
          annotations:
            summary: {{ quote $alert.summary }}
            runbook_url: {{ printf "%s#%s" $monitoring.alerts.runbookUrl (lower $name) | quote }}
        {{- end }}
        {{- end }}
{{- end }}

{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "moorage.metadata" (list . "dashboard" $monitoring.dashboard.labels) | nindent 2 }}
data:
  {{ .Release.Namespace }}-{{ include "moorage.name" . }}.json: {{ include "moorage.dashboard" . | quote }}
{{- end }}
