#!/bin/sh
# Installs DriftGuard, for the benchmarks to run beside, into an environment of its own.
set -eu
where=$1
"${PYTHON:-python3}" -m venv "$where"
"$where/bin/python" -m pip install --quiet torch==2.13.0 driftguard-ai==0.2.1
if command -v micromamba >/dev/null; then
    # Its spaCy model is not on PyPI.
    micromamba create --quiet --yes --no-deps -p "$where/model" -c conda-forge spacy-model-en_core_web_sm
    packages=$("$where/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    find "$where/model" -name 'en_core_web_sm*' -type d -prune -exec cp -R {} "$packages" \;
else
    "$where/bin/python" -m spacy download en_core_web_sm
fi
"$where/bin/python" -c 'import en_core_web_sm'
