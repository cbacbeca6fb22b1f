{{- if and .Values.tls.enabled .Values.tls.certManager.enabled }}
{{- $name := include "dfnode.name" . }}
{{- $_ := required "set tls.certManager.issuerRef.name" .Values.tls.certManager.issuerRef.name }}
{{- $holders := list (dict "for" "node" "secret" (include "dfnode.nodeSecret" .)) }}
{{- if .Values.backup.enabled }}
{{- $holders = append $holders (dict "for" "backup" "secret" .Values.backup.secretName "role" "dfnode:admin") }}
{{- end }}
{{- if .Values.monitoring.podMonitor }}
{{- $holders = append $holders (dict "for" "prometheus" "secret" .Values.monitoring.secretName "role" "dfnode:read:nothing/") }}
{{- end }}
{{- if .Values.exampleJob.enabled }}
{{- $holders = append $holders (dict "for" "example" "secret" .Values.exampleJob.secretName "role" "dfnode:write:example/") }}
{{- end }}
{{- range $holders }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-{{ .for }}
  labels: {{- include "dfnode.labels" $ | nindent 4 }}
spec:
  secretName: {{ .secret | default (printf "%s-%s" $name .for) | quote }}
  issuerRef: {{- toYaml $.Values.tls.certManager.issuerRef | nindent 4 }}
  commonName: {{ .for }}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  {{- if .role }}
  subject: {organizations: [{{ .role | quote }}]}
  usages: [digital signature, client auth]
  {{- else }}
  dnsNames: [node.dfnode.internal, {{ $name }}.{{ $.Release.Namespace }}.svc]
  usages: [digital signature, server auth, client auth]
  {{- end }}
{{- end }}
{{- end }}
