{{- $name := include "dfnode.name" . }}
{{- $scheme := ternary "HTTPS" "HTTP" .Values.tls.enabled -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "dfnode.nodeLabels" . | nindent 4 }}
spec:
  serviceName: {{ $name }}-nodes
  replicas: {{ .Values.replicas }}
  # No node is ready before a majority runs, so none may wait for another to be.
  podManagementPolicy: Parallel
  # An update still takes one pod at a time. It waits for /readyz, which waits for the node to catch up,
  # and then for cached DNS answers with the pod's old address to run out.
  updateStrategy: {type: RollingUpdate}
  minReadySeconds: 30
  selector:
    matchLabels: {{- include "dfnode.nodeLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "dfnode.nodeLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "dfnode.pod" . | nindent 6 }}
      # A node hands over and drains within seconds of SIGTERM, so it needs no preStop hook.
      terminationGracePeriodSeconds: 30
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity:
        podAntiAffinity:
          {{- if eq .Values.antiAffinity "required" }}
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "dfnode.nodeLabels" . | nindent 18 }}
          {{- end }}
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
            - weight: 100
              podAffinityTerm:
                topologyKey: {{ . }}
                labelSelector:
                  matchLabels: {{- include "dfnode.nodeLabels" $ | nindent 20 }}
            {{- end }}
      containers:
        - name: dfnode
          image: {{ include "dfnode.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --id=$(POD_NAME)
            - --data=/data
            - --listen=0.0.0.0:7400
            # A new pod tells the others its address at once, while its name may lead to the old one for a time.
            - --advertise=$(POD_IP)
            - --join={{ include "dfnode.endpoints" . }}
            - --expect={{ .Values.replicas }}
            - {{ ternary "--tls-dir=/tls" "--insecure" .Values.tls.enabled }}
            - --log-format=json
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {{- include "dfnode.podIP" . | nindent 14 }}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: grpc, containerPort: 7400}
            - {name: raft, containerPort: 7401}
            - {name: gossip, containerPort: 7402}
            - {name: gossip-udp, containerPort: 7402, protocol: UDP}
            - {name: http, containerPort: 7403}
          # A node checks all of its data before it listens.
          startupProbe:
            httpGet: {path: /livez, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          # /livez needs no quorum, so an outage restarts nothing.
          livenessProbe:
            httpGet: {path: /livez, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 3
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "dfnode.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            {{- if .Values.tls.enabled }}
            # Not by subPath, which would hide renewed certificates.
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      {{- if or .Values.tls.enabled .Values.extraVolumes }}
      volumes:
        {{- if .Values.tls.enabled }}
        - {{- include "dfnode.tlsVolume" (list . (include "dfnode.nodeSecret" .) true) | nindent 10 }}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.storage.size | quote }}}
