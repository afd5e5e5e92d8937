{{- if ne .Release.Namespace "nimbus-system" }}
  {{- fail "Nimbus runs only in its own namespace; pass --namespace nimbus-system" }}
{{- end }}
{{- if eq (int .Values.bundlePort) (int .Values.metricsPort) }}
  {{- fail "bundlePort and metricsPort must differ" }}
{{- end }}
{{- $server := required "set operatorServer to the URL at which DPUs reach this cluster's API server" .Values.operatorServer }}
{{- $address := include "nimbus.address" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nimbus-controller
  namespace: nimbus-system
  labels:
    app.kubernetes.io/name: nimbus-controller
    app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: nimbus-controller}
  # A Node has room for one replica, so an extra one might wait for ever.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nimbus-controller}
    spec:
      serviceAccountName: nimbus-controller
      {{- include "nimbus.pod" . | nindent 6 }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: nimbus-controller}
      containers:
        - name: controller
          {{- include "nimbus.container" . | nindent 10 }}
          args:
            - {{ print "--operator-server=" $server | quote }}
            - --bundle-address={{ $address }}:{{ .Values.bundlePort }}
            - --metrics={{ $address }}:{{ .Values.metricsPort }}
            - --lease-seconds={{ .Values.leaseSeconds }}
          ports:
            - {name: bundles, containerPort: {{ .Values.bundlePort }}}
            - {name: metrics, containerPort: {{ .Values.metricsPort }}}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/nimbus}
      volumes:
        - name: cache
          emptyDir: {sizeLimit: {{ .Values.cacheSize }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: nimbus-controller, namespace: nimbus-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: nimbus-controller}
