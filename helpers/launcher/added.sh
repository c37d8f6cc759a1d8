# shellcheck shell=bash
# Packages that the user added to an environment, which an update must bring along to the new one.
#
# Between the two, `.lab-added` has a line for each: where it came from, its name and its version.

# Prints that line for each package that came to the environment $1 after it was installed.
added_packages() {
  local record name origin
  find "$1"/lib/python3*/site-packages/*.dist-info/REQUESTED "$1"/conda-meta/*.json \
    -newer "$1/.lab-installed" 2>/dev/null | while read -r record; do
    if [[ $record == *.json ]]; then # NAME-VERSION-BUILD.json
      name=$(basename "${record%-*}") origin=conda
      grep -q 'conda-forge' "$record" || origin=elsewhere
    else # NAME-VERSION.dist-info
      name=$(basename "${record%.dist-info/*}") origin=pip
      grep -qxE 'pip|uv' "${record%/*}/INSTALLER" || continue
      # From a folder or an address: the index's package of that name may be a stranger's.
      [[ ! -f ${record%/*}/direct_url.json ]] || origin=elsewhere
    fi
    echo "$origin ${name%-*} ${name##*-}"
  done | sort -u || true
}

has_package() {
  compgen -G "$prefix/lib/python3*/site-packages/$1-[0-9]*.dist-info" >/dev/null ||
    compgen -G "$prefix/conda-meta/$1-[0-9]*.json" >/dev/null
}

# Installs one, with every Python package that is already there held at its version.
add_package() {
  case $1 in
    pip)
      "$prefix/bin/python" -m pip list --format=freeze --exclude-editable >"$prefix/.lab-held"
      pip_install --constraint "$prefix/.lab-held" "$2==$3" ||
        pip_install --constraint "$prefix/.lab-held" "$2"
      ;;
    conda)
      [[ -n $(find_conda) ]] &&
        "$(find_conda)" install --yes --freeze-installed --prefix "$prefix" --channel conda-forge "$2"
      ;;
    *) false ;;
  esac
}

add_packages_again() {
  local origin name version
  while read -r origin name version; do
    ! has_package "$name" || continue
    step "installing $name again, which you had added"
    add_package "$origin" "$name" "$version" </dev/null || echo "$name $version" >>"$prefix/.lab-left-out"
  done <"$prefix/.lab-added"
}

restore_added_packages() {
  local status
  [[ -s $prefix/.lab-added && -w $prefix ]] || return 0
  logged "$prefix.added.log" add_packages_again
  [[ ! -f $prefix/.lab-left-out ]] ||
    say "the new environment lacks what you had added: $(paste -sd, "$prefix/.lab-left-out")." \
      "Install it again, with ./lab run; $prefix.added.log may say why that failed"
  rm -f "$prefix"/.lab-{added,held,left-out}
}
