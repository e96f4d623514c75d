{{- /* Templates rather than crds/, which Helm never upgrades. Their annotation keeps them on uninstall. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $definition := $.Files.Get $path }}
{{- $existing := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (fromYaml $definition).metadata.name }}
{{- $owner := dig "metadata" "annotations" (dict) $existing }}
{{- $isOurs := and (eq (get $owner "meta.helm.sh/release-name") $.Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- if or (empty $existing) $isOurs }}
---
{{ $definition }}
{{- end }}
{{- end }}
{{- end }}
