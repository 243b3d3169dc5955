FROM python:3.14-slim

ENV DAYBRIEF_CACHE=/opt/daybrief/cache PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore

# The model goes into the image, so that containers need no volume and download nothing.
RUN --mount=type=bind,target=/source \
    pip install --constraint /source/requirements.txt /source && daybrief download --no-services

RUN useradd --uid 10001 --create-home daybrief
USER daybrief
WORKDIR /home/daybrief

EXPOSE 8000
ENTRYPOINT ["daybrief"]
CMD ["--help"]
