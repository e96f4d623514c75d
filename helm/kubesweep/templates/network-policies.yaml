{{- if .Values.networkPolicy.enabled }}
{{- range $component := list "operator" "suggestion" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "kubesweep.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "kubesweep.selector" (list $ $component) | nindent 6 }}
  {{- /* The suggestion service makes no outgoing connections. */}}
  policyTypes: {{ ternary "[Ingress]" "[Ingress, Egress]" (eq $component "operator") }}
  ingress:
    - ports: [{port: 9090}]
    - ports: [{port: 8080}]
      from:
        - podSelector:
            matchLabels:
              {{- include "kubesweep.selector" (list $ "operator") | nindent 14 }}
        {{- if eq $component "operator" }}
        - namespaceSelector: {}
          podSelector:
            matchExpressions: [{key: kubesweep.dev/worker, operator: Exists}]
        {{- range $.Values.networkPolicy.extraReportPeers }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
{{- end }}
{{- end }}
