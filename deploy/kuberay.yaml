# Needs Kubernetes 1.29, KubeRay 1.7 and the secret `tenfold`. See docs/cluster.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tenfold-state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 200Gi
---
apiVersion: v1
kind: Service
metadata:
  name: tenfold
spec:
  selector:
    app.kubernetes.io/component: tenfold-service
  ports:
    - name: http
      port: 8410
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: tenfold
spec:
  rayVersion: "2.61.0"
  # Without this, a new image reaches only the pods that start later, and jobs refuse such a mix.
  upgradeStrategy:
    type: Recreate
  authOptions:
    mode: token
    secretName: tenfold
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 120
    # KubeRay does not restart it, and without it the head's pod, and so the service, is not ready.
    args:
      - trap exit TERM; while true; do $KUBERAY_GEN_AUTOSCALER_START_CMD & wait; sleep 5; done
    securityContext: &confined
      allowPrivilegeEscalation: false
      capabilities: { drop: [ALL] }
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
      # In bytes: 12 of the head's 16 GiB hold the running jobs' data.
      object-store-memory: "12884901888"
      memory: "1073741824"
    template:
      metadata:
        labels:
          app.kubernetes.io/component: tenfold-service
      spec:
        # KubeRay replaces the image's entry point. This lets the pod's own init reap orphans.
        shareProcessNamespace: true
        terminationGracePeriodSeconds: 60
        securityContext: &user
          runAsNonRoot: true
          runAsUser: 1000
          runAsGroup: 1000
          fsGroup: 1000
          fsGroupChangePolicy: OnRootMismatch
          seccompProfile: { type: RuntimeDefault }
        initContainers:
          # The service is a sidecar of the head, as Ray's driver must be on a node. In this form
          # it is restarted whatever the pod's own policy.
          - name: service
            image: &image tenfold:0.1.0
            restartPolicy: Always
            command: [tini, -s, --, tenfold, serve, --host, 0.0.0.0, --ray, "$(POD_IP):6379"]
            env:
              - name: POD_IP
                valueFrom:
                  fieldRef: { fieldPath: status.podIP }
              - name: RAY_AUTH_TOKEN
                valueFrom:
                  secretKeyRef: { name: tenfold, key: auth_token }
              - name: TENFOLD_TOKEN
                valueFrom:
                  secretKeyRef: { name: tenfold, key: service_token }
            ports:
              - { name: tenfold, containerPort: 8410 }
            startupProbe:
              httpGet: &health { path: /health, port: 8410 }
              periodSeconds: 2
              failureThreshold: 60
            readinessProbe:
              httpGet: *health
              timeoutSeconds: 5
            livenessProbe:
              httpGet: *health
              timeoutSeconds: 10
              failureThreshold: 6
            resources:
              requests: { cpu: "1", memory: 16Gi }
              limits: { memory: 16Gi }
            securityContext: *confined
            volumeMounts:
              - { name: state, mountPath: /state }
              - { name: ray-logs, mountPath: /tmp/ray }
        containers:
          # KubeRay adds the probes and the shared memory of Ray's containers.
          - name: head
            image: *image
            resources:
              requests: { cpu: "1", memory: 16Gi }
              limits: { memory: 16Gi }
            securityContext: *confined
            volumeMounts:
              - { name: ray-logs, mountPath: /tmp/ray }
        volumes:
          - name: state
            persistentVolumeClaim: { claimName: tenfold-state }
          # It also holds the sockets by which the driver reaches the node.
          - name: ray-logs
            emptyDir: {}
  workerGroupSpecs:
    - groupName: workers
      replicas: 1
      minReplicas: 1
      maxReplicas: 32
      # KubeRay would offer tasks the pod's whole limit, with the object store on top.
      # In bytes: of 32 GiB, 8 for the data and 22 for tasks.
      rayStartParams:
        object-store-memory: "8589934592"
        memory: "23622320128"
      template:
        spec:
          shareProcessNamespace: true
          securityContext: *user
          containers:
            - name: worker
              image: *image
              resources:
                requests: { cpu: "8", memory: 32Gi }
                limits: { cpu: "8", memory: 32Gi }
              securityContext: *confined
