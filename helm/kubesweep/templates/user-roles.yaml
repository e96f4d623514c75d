{{- /* These join the built-in view, edit and admin roles. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kubesweep.name" . }}-view
  labels:
    {{- include "kubesweep.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [kubesweep.dev], resources: [experiments, trials], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kubesweep.name" . }}-edit
  labels:
    {{- include "kubesweep.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  # Restoring a backup creates Trials.
  - {apiGroups: [kubesweep.dev], resources: [experiments, trials], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
