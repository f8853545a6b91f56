{{- if .Values.web.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "moorage.metadata" (list . "web" (dict "app.kubernetes.io/component" "web")) | nindent 2 }}
  {{- with .Values.web.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.web.service.type }}
  selector:
    {{- include "moorage.selector" . | nindent 4 }}
    app.kubernetes.io/component: web
  ports:
    - {name: http, port: {{ .Values.web.service.port }}, targetPort: http}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "moorage.metadata" (list . "metrics" (dict "app.kubernetes.io/component" "metrics")) | nindent 2 }}
spec:
  clusterIP: None
  # An unready pod's metrics say why it is unready.
  publishNotReadyAddresses: true
  selector:
    {{- include "moorage.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
