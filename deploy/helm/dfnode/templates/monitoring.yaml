{{- $name := include "dfnode.name" . }}
{{- $labels := merge (include "dfnode.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.podMonitor }}
{{- $secret := .Values.monitoring.secretName | default (printf "%s-prometheus" $name) | quote }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "dfnode.nodeLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ $name }}}
        # A pod's address changes at each restart, and its series should not.
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
      {{- if .Values.tls.enabled }}
      scheme: https
      tlsConfig:
        serverName: node.dfnode.internal
        ca: {secret: {name: {{ $secret }}, key: ca.crt}}
        cert: {secret: {name: {{ $secret }}, key: tls.crt}}
        keySecret: {name: {{ $secret }}, key: tls.key}
      {{- end }}
{{- end }}
{{- with .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- . | nindent 2 }}
{{- end }}
