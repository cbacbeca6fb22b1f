{{/* A StatefulSet's name must leave room in a label for its revision's hash. */}}
{{- define "dfnode.name" -}}
{{- $name := ternary .Release.Name (printf "%s-dfnode" .Release.Name) (contains "dfnode" .Release.Name) -}}
{{- if gt (len $name) 52 }}{{ fail "the release's name is too long: with -dfnode, it may have 52 characters" }}{{ end -}}
{{- $name -}}
{{- end }}

{{- define "dfnode.image" -}}
{{ required "set image.repository to where you pushed the image" .Values.image.repository }}:{{ required "set image.tag" .Values.image.tag }}
{{- end }}

{{- define "dfnode.labels" -}}
app.kubernetes.io/name: dfnode
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "dfnode.nodeLabels" -}}
{{ include "dfnode.labels" . }}
app.kubernetes.io/component: node
{{- end }}

{{- define "dfnode.exampleLabels" -}}
{{ include "dfnode.labels" . }}
app.kubernetes.io/component: example
{{- end }}

{{/* Every node by name, so that a client moves to another without waiting for a service to notice. */}}
{{- define "dfnode.endpoints" -}}
{{- $name := include "dfnode.name" . -}}
{{- range $i := until (int .Values.replicas) -}}
{{ if $i }},{{ end }}{{ $name }}-{{ $i }}.{{ $name }}-nodes.{{ $.Release.Namespace }}.svc.{{ $.Values.clusterDomain }}:7400
{{- end -}}
{{- end }}

{{/* What every pod needs to meet the "restricted" Pod Security Standard. */}}
{{- define "dfnode.pod" -}}
automountServiceAccountToken: false
# Links would set DFNODE_* variables, which dfnode reads as flags.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  # Volumes and secrets belong to root, and are opened to this group.
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "dfnode.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* The volume with a credential. Its arguments are the root, the secret's name, and whether the pod gossips. */}}
{{- define "dfnode.tlsVolume" -}}
{{- $root := index . 0 -}}
name: tls
{{- if and $root.Values.tls.certManager.enabled (index . 2) }}
projected:
  defaultMode: 288 # 0440
  sources:
    - secret: {name: {{ index . 1 | quote }}}
    - secret: {name: {{ include "dfnode.gossipSecret" $root | quote }}}
{{- else }}
secret:
  secretName: {{ index . 1 | quote }}
  defaultMode: 288 # 0440
{{- end }}
{{- end }}

{{- define "dfnode.nodeSecret" -}}
{{ .Values.tls.secretName | default (printf "%s-node" (include "dfnode.name" .)) }}
{{- end }}

{{- define "dfnode.gossipSecret" -}}
{{ .Values.tls.certManager.gossipSecretName | default (printf "%s-gossip" (include "dfnode.name" .)) }}
{{- end }}

{{- define "dfnode.podIP" -}}
name: POD_IP
valueFrom: {fieldRef: {fieldPath: status.podIP}}
{{- end }}
