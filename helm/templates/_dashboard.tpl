{{/* Grafana's JSON for files/panels.yaml: three panels to a row. */}}
{{- define "moorage.dashboard" -}}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $panels := list }}
{{- range $number, $panel := .Files.Get "files/panels.yaml" | replace "RELEASE" (include "moorage.series" .) | fromYamlArray }}
{{- $targets := list }}
{{- range $legend, $expr := $panel.series }}
{{- $targets = append $targets (dict "refId" (substr (len $targets) (len $targets | add1 | int) "ABCDEFGH") "expr" $expr "legendFormat" $legend "datasource" $source) }}
{{- end }}
{{- $place := dict "x" (mul 8 (mod $number 3)) "y" (mul 8 (div $number 3)) "w" 8 "h" 8 }}
{{- $fields := dict "defaults" (dict "unit" (default "short" $panel.unit) "min" 0) "overrides" list }}
{{- $panels = append $panels (dict "id" (add1 $number) "type" "timeseries" "title" $panel.title "datasource" $source "gridPos" $place "fieldConfig" $fields "targets" $targets) }}
{{- end }}
{{- $release := printf "%s/%s" .Release.Namespace .Release.Name }}
{{- $variables := list (dict "name" "datasource" "type" "datasource" "query" "prometheus") }}
{{- dict "uid" (printf "moorage-%s" (sha256sum $release | trunc 12)) "title" (printf "Moorage (%s)" $release) "tags" (list "moorage") "schemaVersion" 39 "refresh" "30s" "time" (dict "from" "now-3h" "to" "now") "templating" (dict "list" $variables) "panels" $panels | toJson }}
{{- end }}
