#!/bin/sh
# Run in site-packages. Removes what no command of the image loads, and fails if a library then cannot load.
set -eu

# XGBoost and Redraft use SciPy's optimize, sparse and special, and what those import.
unused="cluster datasets differentiate fftpack integrate interpolate io ndimage odr signal stats"
for part in $unused; do
    if grep -rE "scipy(\.| import .*)$part\b" --include='*.py' redraft redraftd; then
        echo "Redraft now uses scipy.$part, so docker/trim.sh must keep it." >&2
        exit 1
    fi
    rm -rf "scipy/$part"
done

# Arrow reads local files only. Its wheel holds each Python library three times, and the middle name is loaded.
rm -rf pyarrow/src pyarrow/*flight* pyarrow/*azure* pyarrow/*gcs* pyarrow/*hdfs* pyarrow/*s3* \
    pyarrow/*_tests* pyarrow/libarrow_python*.so pyarrow/libarrow_python*.so.*.*
# protoc needs no gRPC, zstandard's second backend is for PyPy, and no kernel uses Numba's threads.
rm -rf grpc grpcio-* zstandard/_cffi* numba/np/ufunc/omppool* numba/np/ufunc/tbbpool*

# Tests, and what only a compiler reads. Redraft's own stubs list its lazy imports.
find numba numpy pyarrow scipy -type d -name include -prune -exec rm -r {} +
find . -type d -name tests -prune -exec rm -r {} +
find . -type f ! -path './redraft*' -regex '.*\.\(a\|c\|cpp\|h\|pxd\|pxi\|pyi\|pyx\)' -delete

# Symbols. The folders *.libs stay as they are, since `strip` can break a library that a wheel has patched.
find . -type f -name '*.so*' ! -path '*.libs/*' > /tmp/libraries
xargs strip --strip-unneeded < /tmp/libraries
xargs ldd < /tmp/libraries > /tmp/needed
! grep 'not found' /tmp/needed
