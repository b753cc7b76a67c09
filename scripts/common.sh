# Sourced by the other scripts, which run from the top of the checkout.
PATH="$PATH:/usr/sbin:/sbin:/opt/homebrew/bin"

has() { command -v "$1" >/dev/null 2>&1; }

fail() {
    echo "error: $*" >&2
    exit 1
}

# Prints a Python that is new enough, can make a virtual environment, and has its C headers.
# The distribution's comes first: it is an optimised build, which a self-built one seldom is.
find_python() {
    for python in ${PYTHON:-/usr/bin/python3 python3 python3.13 python3.12 python3.11}; do
        if has "$python" && "$python" -c '
import ensurepip, os, sys, sysconfig
sys.exit(sys.version_info < (3, 11) or not os.path.exists(sysconfig.get_path("include") + "/Python.h"))
' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    return 1
}

# Homebrew keeps most client libraries out of pkg-config's path. Any one of them will do.
find_mysql_client() {
    if has brew; then
        for folder in "$(brew --prefix)"/opt/mariadb*/lib/pkgconfig \
            "$(brew --prefix)"/opt/mysql*/lib/pkgconfig; do
            [ ! -d "$folder" ] || PKG_CONFIG_PATH="${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$folder"
        done
        export PKG_CONFIG_PATH
    fi
    has pkg-config && { pkg-config --exists libmariadb || pkg-config --exists mysqlclient; }
}

# Puts a Homebrew MariaDB that is not linked on PATH, after all else.
find_mariadb_server() {
    if has brew; then
        for folder in "$(brew --prefix)"/opt/mariadb*/bin; do PATH="$PATH:$folder"; done
    fi
    has mariadbd && has mariadb-install-db && has my_print_defaults
}

# Neither Debian nor Homebrew puts the server's own programs on PATH.
find_postgresql() {
    for folder in /usr/lib/postgresql/*/bin /opt/homebrew/opt/postgresql*/bin; do
        [ ! -x "$folder/initdb" ] || return 0
    done
    has initdb
}
