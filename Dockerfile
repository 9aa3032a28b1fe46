FROM python:3.11.14-slim-bookworm AS build

WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY config/backbrief_config config/backbrief_config
COPY integration integration
COPY worker worker
RUN python -m venv /opt/backbrief \
    && /opt/backbrief/bin/pip install --no-cache-dir --constraint constraints.txt ".[worker]"


FROM python:3.11.14-slim-bookworm

COPY --from=build /opt/backbrief /opt/backbrief
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --create-home --uid 10001 backbrief \
    && install --directory --owner backbrief /home/backbrief/.cache
USER 10001
WORKDIR /home/backbrief
ENV PATH=/opt/backbrief/bin:$PATH PYTHONUNBUFFERED=1

ENTRYPOINT ["backbrief"]
CMD ["worker"]
