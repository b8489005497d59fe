# meson-python takes a wheel's data folder for the whole prefix.
share = get_option('wheel') ? get_option('datadir') / 'share' : get_option('datadir')
manuals = get_option('wheel') ? share / 'man' : get_option('mandir')

install_data('stallblame.1', install_dir: manuals / 'man1')
install_data(
  'completion.bash',
  rename: 'stallblame',
  install_dir: share / 'bash-completion/completions',
)
install_data('alerts.yml', install_dir: share / 'stallblame')
install_data('completion.zsh', rename: '_stallblame', install_dir: share / 'zsh/site-functions')

if meson.can_run_host_binaries()
  custom_target(
    'report.schema.json',
    output: 'report.schema.json',
    command: [stallblame, 'report', '--schema', '-o', '@OUTPUT@'],
    install: true,
    install_dir: share / 'stallblame',
  )
endif

if get_option('wheel')
  carried = meson.current_build_dir() / 'carried'
  notices = meson.current_build_dir() / 'notices'
  custom_target(
    'carried_libraries',
    input: stallblame,
    output: 'carried_libraries.txt',
    command: [find_program('carry-libraries'), '@INPUT@', carried, notices],
    env: {'SYSROOT': meson.get_external_property('sys_root', '')},
    capture: true,
    build_by_default: true,
  )
  install_subdir(carried, strip_directory: true, install_dir: shim_install_dir)
  install_subdir(notices, strip_directory: true, install_dir: share / 'doc/stallblame/notices')
endif
