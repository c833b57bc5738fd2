# kinemap for a team: `docker compose up --detach`. See docs/deployment.md.
name: kinemap

x-kinemap: &kinemap
  image: kinemap:local
  pull_policy: never # `secrets` builds it
  init: true
  cap_drop: [ALL]
  environment: &environment
    KINEMAP_SECRETS_DIR: /var/lib/kinemap-secrets
    KINEMAP_DATABASE_URL: postgresql://kinemap@postgres:5432/kinemap
    KINEMAP_S3_URL: s3://kinemap
    KINEMAP_S3_ENDPOINT: http://objects:8333
    # Dask runs whatever it is sent, so its parts take a connection only from a holder of this certificate.
    DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
    DASK_DISTRIBUTED__COMM__TLS__CA_FILE: &certificate /var/lib/kinemap-secrets/cluster.pem
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: *certificate
    DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: *certificate
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: *certificate
    # These come from your shell or from .env, if set there.
    KINEMAP_CLUSTER:
    KINEMAP_JOB_SLOTS:
    KINEMAP_JOB_SECONDS:
    KINEMAP_JOB_MEMORY_MB:
    KINEMAP_WORKER_TIMEOUT_SECONDS:
    KINEMAP_STORE_TIMEOUT_SECONDS:
    KINEMAP_EXPORT_SLOTS:
    KINEMAP_CACHE_MB:
  volumes:
    - secrets:/var/lib/kinemap-secrets:ro
    - work:/var/lib/kinemap

x-service: &service
  <<: *kinemap
  restart: unless-stopped
  stop_grace_period: 40s # a worker drains for 25 s
  depends_on:
    migrate: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, env, "KINEMAP_SERVER=127.0.0.1:50051", kinemap, health]
    <<: &probing
      interval: 30s
      timeout: 15s
      start_period: 2m
      start_interval: 2s

x-dask: &dask
  <<: *kinemap
  profiles: [cluster]
  restart: unless-stopped # a worker exits when it loses its scheduler
  environment:
    <<: *environment
    DASK_TEMPORARY_DIRECTORY: /var/lib/kinemap/dask
    DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED: "False" # its threads only wait for their children
    DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL: 60s # of silence; Dask's own is 5 minutes
  healthcheck:
    <<: *probing
    test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8787/health')"]

services:
  secrets:
    <<: *kinemap
    build: {context: ., dockerfile: services/Dockerfile}
    pull_policy: build
    command: [sh, /opt/secrets.sh]
    volumes:
      - secrets:/var/lib/kinemap-secrets

  postgres:
    image: postgres:15.18-bookworm
    command: [postgres, -c, listen_addresses=0.0.0.0, -c, max_connections=400]
    environment:
      POSTGRES_USER: kinemap
      POSTGRES_DB: kinemap
      POSTGRES_PASSWORD_FILE: /var/lib/kinemap-secrets/kinemap_database_password
      PGDATA: /var/lib/postgresql/data
    volumes:
      - secrets:/var/lib/kinemap-secrets:ro
      - postgres:/var/lib/postgresql/data
    restart: unless-stopped
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *probing
      # By TCP, because the server that the image starts for its own set-up has only a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=kinemap]

  objects:
    image: chrislusf/seaweedfs:4.18
    # Its S3 server never flushes, whatever its settings. With this attribute, the file system flushes every write.
    entrypoint: [sh, -c, 'chattr -R +S /data; exec /entrypoint.sh "$$@"', sh]
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1 # its inner parts ask for no credentials, so only S3's ports leave the container
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=1000
      - -volume.minFreeSpace=100MiB
      - -volume.preStopSeconds=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
      - -s3.config=/var/lib/kinemap-secrets/seaweedfs.json
    environment:
      # -s3.ip.bind also opens a gRPC port that can change the credentials. These make it demand a client certificate.
      WEED_GRPC_CA: /var/lib/kinemap-secrets/seaweedfs.crt
      WEED_GRPC_S3_CERT: /var/lib/kinemap-secrets/seaweedfs.crt
      WEED_GRPC_S3_KEY: /var/lib/kinemap-secrets/seaweedfs.key
    volumes:
      - secrets:/var/lib/kinemap-secrets:ro
      - objects:/data
    restart: unless-stopped
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *probing
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  # Makes or upgrades the tables, and writes a trial object, for which SeaweedFS makes the bucket.
  migrate:
    <<: *kinemap
    command: [kinemap, migrate]
    depends_on:
      postgres: {condition: service_healthy}
      objects: {condition: service_healthy}

  world:
    <<: *service
    command: [kinemap, serve, world, --listen, "0.0.0.0:50051", --metrics, "0.0.0.0:9090"]

  embedding:
    <<: *service
    command: [kinemap, serve, embedding, --listen, "0.0.0.0:50051", --metrics, "0.0.0.0:9090"]

  alignment:
    <<: *service
    command: [kinemap, serve, alignment, --listen, "0.0.0.0:50051", --metrics, "0.0.0.0:9090"]

  query:
    <<: *service
    command: [kinemap, serve, query, --listen, "0.0.0.0:50051", --metrics, "0.0.0.0:9090"]

  reasoning:
    <<: *service
    command: [kinemap, serve, reasoning, --listen, "0.0.0.0:50051", --metrics, "0.0.0.0:9090"]

  analysis:
    <<: *service
    command: [kinemap, serve, analysis, --listen, "0.0.0.0:50051", --metrics, "0.0.0.0:9090"]

  runs:
    <<: *service
    command: [kinemap, serve, runs, --reflect-all, --listen, "0.0.0.0:50051", --metrics, "0.0.0.0:9090"]

  scheduler:
    <<: *dask
    command:
      - dask
      - scheduler
      - --host=tls://scheduler:8786
      - --dashboard-address=0.0.0.0:8787
      - --preload=kinemap.jobs.cluster
    depends_on:
      secrets: {condition: service_completed_successfully}

  worker:
    <<: *dask
    command:
      - dask
      - worker
      - tls://scheduler:8786
      - --nthreads=${KINEMAP_JOB_SLOTS:-2}
      - --no-dashboard # which leaves /health and /metrics
      - --dashboard-address=0.0.0.0:8787
      - --preload=kinemap.jobs.cluster
    depends_on:
      migrate: {condition: service_completed_successfully}
      scheduler: {condition: service_healthy}

  proxy:
    image: kinemap-proxy:local
    build: {context: ., dockerfile: services/proxy.Dockerfile}
    pull_policy: build
    user: nginx
    cap_drop: [ALL]
    entrypoint: [nginx, -e, stderr, -c, /etc/nginx/nginx.conf]
    ports:
      - "127.0.0.1:${KINEMAP_PORT:-50051}:50051"
    sysctls:
      net.ipv4.tcp_tw_reuse: 1 # each call opens a connection to its service, which would use up the ports
    restart: unless-stopped
    depends_on:
      world: {condition: service_healthy}
      embedding: {condition: service_healthy}
      alignment: {condition: service_healthy}
      query: {condition: service_healthy}
      reasoning: {condition: service_healthy}
      analysis: {condition: service_healthy}
      runs: {condition: service_healthy}
    healthcheck:
      <<: *probing
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/"]

volumes:
  secrets:
  postgres:
  objects:
  work: # scratch files and compiled code; safe to lose
