{{/* The pod of one part. Takes the root, the part's name, and whether it gets a token. */}}
{{- define "moorage.pod" -}}
{{- $root := index . 0 }}{{ $part := index . 1 }}{{ $token := index . 2 }}
{{- $values := $root.Values }}{{ $name := include "moorage.name" $root }}
{{- $isWorker := eq $part "worker" -}}
serviceAccountName: {{ $name }}-{{ $part }}
automountServiceAccountToken: {{ $token }}
# A Service named moorage would otherwise set MOORAGE_PORT.
enableServiceLinks: false
terminationGracePeriodSeconds: 30
securityContext: {{ toJson $values.podSecurityContext }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "moorage.selector" $root | nindent 8 }}
        app.kubernetes.io/component: {{ $part }}
containers:
  - name: {{ $part }}
    image: {{ printf "%s:%s" $values.image.repository (default $root.Chart.AppVersion $values.image.tag) | quote }}
    imagePullPolicy: {{ $values.image.pullPolicy }}
    args: [{{ $part }}]
    env:
      - {name: MOORAGE_CONFIG, value: /etc/moorage/settings/settings.json}
      - {name: MOORAGE_SCOPE, value: {{ quote $values.scope }}}
      - {name: MOORAGE_BIND, value: 0.0.0.0}
      - {name: MOORAGE_PORT, value: "8080"}
      {{- include "moorage.secret" (list "MOORAGE_DATABASE_URL" $values.database) | nindent 6 }}
      {{- include "moorage.secret" (list "MOORAGE_BROKER_URL" $values.broker) | nindent 6 }}
      {{- if $token }}
      - {name: MOORAGE_IN_CLUSTER, value: "true"}
      {{- end }}
      {{- if $isWorker }}
      - {name: MOORAGE_PIPELINES, value: /etc/moorage/pipelines}
      - {name: MOORAGE_DOMAINS, value: {{ join "," $values.domains | quote }}}
      {{- if $token }}
      - {name: MOORAGE_WATCH_KINDS, value: {{ join "," $values.kubernetes.watch | default "none" | quote }}}
      {{- end }}
      {{- if $values.fleet.configMap }}
      - {name: MOORAGE_FLEET, value: /etc/moorage/fleet}
      {{- end }}
      {{- end }}
      {{- if and (eq $part "web") $values.web.noAuth }}
      - {name: MOORAGE_NO_AUTH, value: "true"}
      {{- else if eq $part "web" }}
      {{- include "moorage.secret" (list "MOORAGE_WEB_CREDENTIALS" $values.web.credentials) | nindent 6 }}
      {{- end }}
      {{- with $values.env }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    {{- with $values.envFrom }}
    envFrom: {{ toJson . }}
    {{- end }}
    ports:
      - {name: http, containerPort: 8080}
    startupProbe:
      httpGet: {path: /healthz, port: http}
      periodSeconds: 2
      failureThreshold: 60
    # An outage of RabbitMQ or PostgreSQL fails readiness alone: a restart would not mend it.
    livenessProbe:
      httpGet: {path: /healthz, port: http}
      timeoutSeconds: 5
    readinessProbe:
      httpGet: {path: /readyz, port: http}
      periodSeconds: 5
      timeoutSeconds: 3
    {{- if eq $part "web" }}
    lifecycle:
      # Requests still arrive until every node has dropped this endpoint.
      preStop: {exec: {command: [sleep, "5"]}}
    {{- end }}
    resources: {{ toJson (get $values $part).resources }}
    securityContext:
      readOnlyRootFilesystem: true
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
    volumeMounts:
      - {name: tmp, mountPath: /tmp}
      - {name: settings, mountPath: /etc/moorage/settings, readOnly: true}
      {{- if $isWorker }}
      - {name: pipelines, mountPath: /etc/moorage/pipelines, readOnly: true}
      {{- if $values.fleet.configMap }}
      - {name: fleet, mountPath: /etc/moorage/fleet, readOnly: true}
      {{- end }}
      {{- end }}
      {{- with $values.volumeMounts }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
volumes:
  - {name: tmp, emptyDir: {sizeLimit: 256Mi}}
  - {name: settings, configMap: {name: {{ $name }}-settings}}
  {{- if $isWorker }}
  - {name: pipelines, configMap: {name: {{ $name }}-pipelines}}
  {{- with $values.fleet.configMap }}
  - {name: fleet, configMap: {name: {{ quote . }}}}
  {{- end }}
  {{- end }}
  {{- with $values.volumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "moorage.secret" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ (index . 1).secret | quote }}, key: {{ (index . 1).key | quote }}}
{{- end }}
