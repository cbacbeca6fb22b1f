{{- if .Values.exampleJob.enabled }}
{{- $name := printf "%s-example" (include "dfnode.name" .) }}
{{- $job := .Values.exampleJob }}
{{- if gt (int $job.minTasks) (int $job.maxTasks) }}{{ fail "exampleJob.minTasks is above maxTasks" }}{{ end -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "dfnode.exampleLabels" . | nindent 4 }}
spec:
  # Training starts once minTasks of these pods run, and grows as the others are scheduled.
  completionMode: Indexed
  completions: {{ $job.maxTasks }}
  parallelism: {{ $job.maxTasks }}
  # A launcher exits with 0 when the whole job has succeeded, so pods that are still pending can go.
  successPolicy:
    rules: [{succeededCount: {{ $job.minTasks }}}]
  backoffLimit: 100
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      # A task that was evicted, killed or drained is replaced. Any other status means that
      # the job has spent its restarts, was aborted, ran out of tasks, or cannot run.
      - action: FailJob
        onExitCodes: {containerName: train, operator: NotIn, values: [5, 137, 143]}
  template:
    metadata:
      labels: {{- include "dfnode.exampleLabels" . | nindent 8 }}
    spec:
      {{- include "dfnode.pod" . | nindent 6 }}
      restartPolicy: Never
      # Longer than --drain-grace, so that the launcher is still there to leave the job.
      terminationGracePeriodSeconds: 45
      initContainers:
        - name: copy-dfnode
          image: {{ include "dfnode.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [copy-binary, /opt/dfnode]
          securityContext: {{- include "dfnode.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: dfnode, mountPath: /opt/dfnode}
      containers:
        - name: train
          image: {{ required "set exampleJob.image to an image with PyTorch" $job.image | quote }}
          command:
            - /opt/dfnode/dfnode
            - run
            - --job=example/$(JOB_UID)
            - --run-id=$(JOB_UID)
            # A pod that replaces another takes its name, which fences the old one at once.
            - --task=task-$(TASK_INDEX)
            - --size={{ $job.minTasks }}:{{ $job.maxTasks }}
            - --procs-per-task={{ $job.procsPerTask }}
            - --max-restarts={{ $job.maxRestarts }}
            - --drain-grace=30s
            - --advertise=$(POD_IP)
            - --gossip-listen=0.0.0.0:7402
            {{- if not .Values.tls.enabled }}
            - --insecure
            {{- end }}
            - --
            - python
            - /script/train.py
            {{- range $job.args }}
            - {{ . | quote }}
            {{- end }}
          env:
            - {{- include "dfnode.podIP" . | nindent 14 }}
            - name: JOB_UID
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}}
            - name: TASK_INDEX
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
            - {name: DFNODE_ENDPOINTS, value: {{ include "dfnode.endpoints" . | quote }}}
            {{- if .Values.tls.enabled }}
            - {name: DFNODE_TLS_DIR, value: /tls}
            {{- end }}
            # PyTorch asks for both, and the image's /etc/passwd does not know this user.
            - {name: USER, value: train}
            - {name: HOME, value: /tmp}
          resources: {{- toYaml $job.resources | nindent 12 }}
          securityContext: {{- include "dfnode.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: dfnode, mountPath: /opt/dfnode, readOnly: true}
            - {name: script, mountPath: /script, readOnly: true}
            - {name: checkpoints, mountPath: /checkpoints}
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
            {{- if .Values.tls.enabled }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: dfnode, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        # The default of 64 MiB is too little for NCCL and for data loaders.
        - {name: shm, emptyDir: {medium: Memory}}
        - {name: script, configMap: {name: {{ $name }}}}
        - name: checkpoints
          persistentVolumeClaim:
            claimName: {{ required "set exampleJob.checkpointClaim to a ReadWriteMany claim" $job.checkpointClaim | quote }}
        {{- if .Values.tls.enabled }}
        - {{- include "dfnode.tlsVolume" (list . ($job.secretName | default $name) true) | nindent 10 }}
        {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "dfnode.exampleLabels" . | nindent 4 }}
data:
  train.py: {{ required "give exampleJob.script with --set-file" $job.script | quote }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "dfnode.exampleLabels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "dfnode.exampleLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # Gloo and NCCL listen on any free port and authenticate nobody, so only the job's own pods may connect.
    - from:
        - podSelector:
            matchLabels: {{- include "dfnode.exampleLabels" . | nindent 14 }}
    # The nodes and the tasks of every job probe each other by gossip.
    - from: [{namespaceSelector: {}}]
      ports:
        - {port: 7402, protocol: TCP}
        - {port: 7402, protocol: UDP}
{{- end }}
