# Needs your image, a claim `glasswood-models` that holds the models' folder, and a secret:
#   kubectl create secret generic glasswood --from-literal=api-key=...
# The replicas share the claim across nodes, so its access mode must be ReadWriteMany or ReadOnlyMany.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: glasswood
spec:
  replicas: 2
  selector:
    matchLabels:
      app: glasswood
  template:
    metadata:
      labels:
        app: glasswood
    spec:
      # Else the service below would set GLASSWOOD_PORT to tcp://...
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 75
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: glasswood
          image: registry.example.com/glasswood:cpu
          env:
            - name: GLASSWOOD_API_KEY
              valueFrom:
                secretKeyRef:
                  name: glasswood
                  key: api-key
          ports:
            - name: http
              containerPort: 8000
          resources:
            requests:
              cpu: "1"
              memory: 512Mi
            limits:
              memory: 2Gi
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            timeoutSeconds: 5
          lifecycle:
            # Goes on serving until the service has stopped sending requests here.
            preStop:
              exec:
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: models
              mountPath: /models
              readOnly: true
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: models
          persistentVolumeClaim:
            claimName: glasswood-models
            readOnly: true
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: glasswood
spec:
  selector:
    app: glasswood
  ports:
    - name: http
      port: 80
      targetPort: http
