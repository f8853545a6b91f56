# A sample cloud to look at: `docker compose up`, then http://127.0.0.1:8080.
# Without Docker, `make stack` runs the same commands as local processes.
name: moorage

x-settings: &settings
  MOORAGE_BROKER_URL: amqp://moorage:moorage@rabbitmq:5672/
  MOORAGE_DATABASE_URL: postgresql://moorage:moorage@postgres:5432/moorage
  MOORAGE_PORT: "8080"

x-moorage: &moorage
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  environment: *settings
  depends_on:
    rabbitmq: {condition: service_healthy}
    postgres: {condition: service_healthy}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - |
        import http.client, os, sys
        probe = http.client.HTTPConnection("127.0.0.1", int(os.environ["MOORAGE_PORT"]))
        probe.request("GET", "/readyz")
        sys.exit(probe.getresponse().status != 200)
    interval: 5s
    timeout: 4s
    start_period: 60s

services:
  rabbitmq:
    image: rabbitmq:4.2-management
    hostname: rabbitmq  # Its data is kept under its host name.
    user: rabbitmq  # A health check run as root could leave a cookie that the server cannot read.
    restart: unless-stopped
    environment:
      RABBITMQ_DEFAULT_USER: moorage
      RABBITMQ_DEFAULT_PASS: moorage
    ports:
      - 127.0.0.1:${STACK_AMQP_PORT:-5672}:5672
      - 127.0.0.1:${STACK_MANAGEMENT_PORT:-15672}:15672
    volumes: [rabbitmq:/var/lib/rabbitmq]
    healthcheck:
      test: [CMD, rabbitmq-diagnostics, --quiet, check_port_listener, "5672"]
      interval: 10s
      timeout: 10s
      start_period: 60s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: moorage
      POSTGRES_PASSWORD: moorage
      POSTGRES_DB: moorage
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, which the server that only sets up the database does not offer.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=moorage]
      interval: 5s
      start_period: 60s

  worker-1: &worker
    <<: *moorage
    command: [worker, --fleet, examples/cloud]

  worker-2: *worker

  controllers:
    <<: *moorage
    command: [controllers]

  web:
    <<: *moorage
    command: [web]
    environment:
      <<: *settings
      # No password, as the port is published on loopback alone.
      MOORAGE_BIND: 0.0.0.0
      MOORAGE_NO_AUTH: "true"
      MOORAGE_ALLOWED_HOSTS: web
    ports:
      - 127.0.0.1:${STACK_WEB_PORT:-8080}:8080

  traffic:
    <<: *moorage
    entrypoint: [python, examples/traffic.py]
    healthcheck: {disable: true}
    depends_on:
      worker-1: {condition: service_healthy}

volumes:
  rabbitmq:
  postgres:
