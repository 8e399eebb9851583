# Untested: this image has not been built or run. See docs/team.md.
FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/infold && /opt/infold/bin/pip install --no-cache-dir '.[postgres]'

FROM python:3.12-slim
COPY --from=build /opt/infold /opt/infold
RUN useradd --uid 10001 infold && install -d -o infold -m 700 /state
USER 10001
# It listens on every address, so it refuses to start without INFOLD_TOKENS.
ENV PATH=/opt/infold/bin:$PATH INFOLD_HOME=/state INFOLD_HOST=0.0.0.0 INFOLD_LOG_FORMAT=json
VOLUME /state
EXPOSE 8377
HEALTHCHECK CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8377); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["infold"]
CMD ["proxy"]
