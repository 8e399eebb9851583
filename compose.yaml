# Two replicas over PostgreSQL, behind Caddy. Untested: its syntax is checked, but it has not been run.
# See docs/team.md.
services:
  infold:
    build: .
    deploy:
      replicas: 2
    environment:
      INFOLD_STORE: postgresql://infold@postgres/infold
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a password for the database}
      INFOLD_TOKENS: ${INFOLD_TOKENS:?set it to NAME:TOKEN,NAME:TOKEN}
    depends_on:
      postgres:
        condition: service_healthy
    stop_grace_period: 30s # Longer than the drain.
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: infold
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a password for the database}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, infold]
      interval: 5s
      retries: 12
    restart: unless-stopped

  balancer:
    image: caddy:2
    ports:
      - 127.0.0.1:8377:8377 # Plain HTTP. Add TLS before you open it to other machines.
    configs:
      - source: caddy
        target: /etc/caddy/Caddyfile
    depends_on: [infold]
    restart: unless-stopped

configs:
  caddy:
    content: |
      {
        # These logs would hold URLs and headers, and so access tokens and API keys.
        log {
          exclude http.log.error http.handlers.reverse_proxy
        }
      }
      :8377 {
        reverse_proxy {
          dynamic a infold 8377 {
            refresh 5s
          }
          lb_try_duration 5s
        }
      }

volumes:
  postgres:
