# A trial on one machine, with simulated payments: docker compose -f docker/compose.yaml up --build
# The console is at http://localhost:8080, with the token below, and Grafana at http://localhost:3000.
# Nothing here is secret, so every port is bound to loopback.
name: redraft

x-redraft: &redraft
  build: {context: .., dockerfile: docker/Dockerfile}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: on-failure
  volumes: [./compose/redraft.yaml:/etc/redraft/redraft.yaml:ro]

services:
  kafka:
    image: apache/kafka:4.2.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: 24
    volumes: [kafka:/var/lib/kafka/data]

  # It waits for Kafka by itself.
  redraft:
    <<: *redraft
    depends_on: [kafka]
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:8080:8080"]
    mem_limit: 4g
    stop_grace_period: 3m
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 2m

  # It shares the worker's network, and so needs no http.token to ask it.
  console:
    <<: *redraft
    command: [console, --config, /etc/redraft/redraft.yaml, --host, 0.0.0.0]
    network_mode: service:redraft
    environment:
      REDRAFT_CONSOLE__TOKEN: ${CONSOLE_TOKEN:-simulated-payments}
      REDRAFT_CONSOLE__URL: http://localhost:8080

  payments:
    <<: *redraft
    command: [demo, --feed, --config, /etc/redraft/redraft.yaml]
    depends_on:
      redraft: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/redraft/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    image: grafana/grafana:12.1.1
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/redraft/dashboards/redraft-fleet.json
    volumes:
      - ./compose/datasource.yaml:/etc/grafana/provisioning/datasources/redraft.yaml:ro
      - ./compose/dashboards.yaml:/etc/grafana/provisioning/dashboards/redraft.yaml:ro
      - ../helm/redraft/dashboards:/etc/redraft/dashboards:ro

volumes:
  kafka:
