# For KubeRay 1.5 or later. Before applying it, push the GPU image, put its name below, and create:
#   a Secret `manyhop` with `store-url` (postgresql://...) and `redis-password`;
#   a Redis service `redis` with persistence, which lets the cluster outlive its head;
#   a ReadWriteMany claim `manyhop` for the index and the models.
# Then create a key: kubectl exec HEAD_POD -- manyhop keys create NAME --role admin
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: manyhop
spec:
  serveConfigV2: |
    proxy_location: EveryNode
    http_options: {host: 0.0.0.0, port: 8000}
    logging_config: {log_level: WARNING, enable_access_log: false}
    applications:
      - name: manyhop
        import_path: manyhop.serving.server:application
        route_prefix: /
  rayClusterConfig:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    authOptions: {mode: token}
    gcsFaultToleranceOptions:
      redisAddress: redis:6379
      redisPassword:
        valueFrom: {secretKeyRef: {name: manyhop, key: redis-password}}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}  # No replica runs on the head.
      template:
        spec:
          securityContext: &user {runAsUser: 1000, fsGroup: 1000}
          volumes: &volumes
            - {name: shared, persistentVolumeClaim: {claimName: manyhop}}
          containers:
            - name: ray-head
              image: &image manyhop:gpu
              volumeMounts: &mounts
                - {name: shared, mountPath: /data, subPath: data}
                - {name: shared, mountPath: /models, subPath: models}
              env: &env
                - {name: MANYHOP_STORE__URL, valueFrom: {secretKeyRef: {name: manyhop, key: store-url}}}
                - {name: MANYHOP_MODELS__DEVICE, value: cuda}
                - {name: MANYHOP_CLUSTER__LAYOUT, value: split}
                - {name: MANYHOP_CLUSTER__GATEWAY, value: "{replicas = 2, cpus = 1}"}
                - {name: MANYHOP_CLUSTER__COORDINATOR, value: "{replicas = 2, max_replicas = 8, cpus = 1}"}
                - {name: MANYHOP_CLUSTER__GENERATOR, value: "{replicas = 2, max_replicas = 4}"}
                - {name: MANYHOP_CLUSTER__PLANNER, value: "{replicas = 2, max_replicas = 4}"}
                - {name: MANYHOP_CLUSTER__VERIFIER, value: "{replicas = 2, max_replicas = 4}"}
                - {name: MANYHOP_CLUSTER__RETRIEVER, value: "{replicas = 2, max_replicas = 4}"}
                # A lost node is noticed in a few seconds, not thirteen.
                - {name: RAY_health_check_initial_delay_ms, value: "1000"}
                - {name: RAY_health_check_period_ms, value: "500"}
                - {name: RAY_health_check_timeout_ms, value: "2000"}
                - {name: RAY_health_check_failure_threshold, value: "4"}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            securityContext: *user
            volumes: *volumes
            terminationGracePeriodSeconds: 90
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: *image
                volumeMounts: *mounts
                env: *env
                resources:
                  limits: {cpu: "8", memory: 48Gi, nvidia.com/gpu: "1"}
