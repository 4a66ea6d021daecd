{{- if .Values.autoscaling.enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "dragoman.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "dragoman.name" . }} }
  minReplicas: {{ .Values.autoscaling.minReplicas }}
  maxReplicas: {{ .Values.autoscaling.maxReplicas }}
  # CPU use says little: one client keeps every thread busy.
  metrics:
    - type: Pods
      pods:
        metric: { name: dragoman_sentences_in_flight }
        target: { type: AverageValue, averageValue: {{ .Values.autoscaling.sentencesPerPod | quote }} }
{{- end }}
