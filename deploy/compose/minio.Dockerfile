# MinIO publishes no image any more, so this one holds conda-forge's build of it.
FROM mambaorg/micromamba:2
RUN micromamba install --yes --name base --override-channels -c conda-forge minio-server \
    && micromamba clean --all --yes
ENV PATH=/opt/conda/bin:$PATH
USER root
