FROM python:3.11-slim AS build
COPY . /src
RUN python -m venv /opt/pratique \
 && /opt/pratique/bin/pip install --no-cache-dir -c /src/constraints.txt /src

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/pratique pratique \
 && install -d -o pratique -g pratique -m 0700 /var/lib/pratique
COPY --from=build /opt/pratique /opt/pratique
ENV PATH=/opt/pratique/bin:$PATH
ENV PRATIQUE_HOME=/var/lib/pratique
ENV PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /var/lib/pratique
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=2m CMD ["python", "-c", "import http.client, sys; c = http.client.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["pratique"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
