{{- range $component := list "operator" "suggestion" }}
{{- $values := index $.Values $component }}
{{- $isOperator := eq $component "operator" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kubesweep.metadata" (list $ $component) | nindent 2 }}
spec:
  {{- /* A second suggestion replica would be sent whole histories, since each holds its own caches. */}}
  replicas: {{ ternary $values.replicas 1 $isOperator }}
  selector:
    matchLabels:
      {{- include "kubesweep.selector" (list $ $component) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kubesweep.selector" (list $ $component) | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      {{- if $isOperator }}
      serviceAccountName: {{ include "kubesweep.name" $ }}-operator
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "kubesweep.selector" (list $ $component) | nindent 14 }}
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      nodeSelector: {{ toJson $values.nodeSelector }}
      tolerations: {{ toJson $values.tolerations }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $component }}
          image: {{ include "kubesweep.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          {{- if $isOperator }}
          command: [python, -m, kubesweep_operator]
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: KUBESWEEP_OPERATOR
              value: {{ include "kubesweep.operatorSettings" $ | fromYaml | toJson | quote }}
          {{- else }}
          command: [python, -m, kubesweep_suggestion, --port=8080, --metrics-port=9090]
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          {{- $health := dict "path" "/healthz" "port" (ternary "metrics" "http" $isOperator) | toJson }}
          startupProbe: {httpGet: {{ $health }}, periodSeconds: 1, failureThreshold: 120}
          readinessProbe: {httpGet: {{ $health }}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: {{ $health }}, periodSeconds: 20, timeoutSeconds: 10}
          resources: {{ toJson $values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "kubesweep.metadata" (list $ $component) | nindent 2 }}
spec:
  selector:
    {{- include "kubesweep.selector" (list $ $component) | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: metrics, port: 9090, targetPort: metrics}
{{- end }}
