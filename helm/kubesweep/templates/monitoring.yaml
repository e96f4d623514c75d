{{- define "kubesweep.monitoringMetadata" -}}
name: {{ include "kubesweep.name" (first .) }}
namespace: {{ (first .).Release.Namespace }}
labels: {{ merge (dict) (last .).labels (include "kubesweep.labels" (first .) | fromYaml) | toJson }}
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "kubesweep.monitoringMetadata" (list . .Values.serviceMonitor) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "kubesweep.release" . | nindent 6 }}
  endpoints:
    # A series' `namespace` is its Experiment's, not the operator's.
    - {port: metrics, honorLabels: true}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "kubesweep.monitoringMetadata" (list . .Values.prometheusRule) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kubesweep.monitoringMetadata" (list . .Values.grafanaDashboard) | nindent 2 }}
data:
  kubesweep.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
