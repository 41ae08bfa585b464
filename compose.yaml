# A server, two workers and PostgreSQL. See docs/installation.md.
name: tenure

x-tenure: &tenure
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 45s # runs get 30 s to finish
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: .env
  environment:
    TENURE_DATABASE_URL: postgresql://tenure:${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}@postgres/tenure
  # With one home and one workspace, the containers count as one machine, and any of them can take any job.
  volumes:
    - data:/data
    - workspace:/workspace

services:
  server:
    <<: *tenure
    ports: ["127.0.0.1:8365:8365"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8365/healthz')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *tenure
    command: [worker]
    deploy: { replicas: 2 }
    depends_on:
      server: { condition: service_healthy }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tenure
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # By TCP, since the server that first sets the database up listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tenure]
      interval: 3s
      start_period: 60s

volumes:
  data:
  workspace:
  database:
