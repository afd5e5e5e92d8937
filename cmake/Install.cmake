# Each component is a Debian package: see scripts/packages.
function(install_program program component)
  install(TARGETS ${program} COMPONENT ${component})
  install(FILES packaging/completion/bash RENAME ${program}
    DESTINATION share/bash-completion/completions COMPONENT ${component})
endfunction()

function(install_unit unit component)
  # The prefix is not known until now.
  install(CODE "
    file(READ [[${PROJECT_SOURCE_DIR}/packaging/systemd/${unit}.service]] text)
    string(REPLACE /usr/bin/ \"\${CMAKE_INSTALL_PREFIX}/bin/\" text \"\${text}\")
    set(path \"\${CMAKE_INSTALL_PREFIX}/lib/systemd/system/${unit}.service\")
    file(WRITE \"\$ENV{DESTDIR}\${path}\" \"\${text}\")
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${path}\")" COMPONENT ${component})
endfunction()

function(install_service program component)
  install_program(${program} ${component})
  install_unit(${program} ${component})
endfunction()

install_program(nimbus cli)
install(FILES packaging/completion/zsh RENAME _nimbus
  DESTINATION share/zsh/vendor-completions COMPONENT cli)
install(DIRECTORY docs examples DESTINATION share/nimbus USE_SOURCE_PERMISSIONS COMPONENT cli)

install_service(nimbus-controller controller)
install_program(nimbus-archive controller)
install_service(nimbus-console controller)
install(DIRECTORY ${NIMBUS_DEPLOY} DESTINATION share/nimbus COMPONENT controller)

foreach(program nimbus-boot nimbus-dataplane nimbus-operator nimbus-speaker)
  install_service(${program} dpu)
endforeach()

install_service(nimbus-agent agent)

install_service(nimbus-fabric-agent fabric-agent)

install_program(nimbus-tunnel tunnel)
install_unit(nimbus-tunnel-agent tunnel)
install_unit(nimbus-tunnel-server tunnel)

install(TARGETS nimbus-emulator COMPONENT lab)
install(TARGETS nimbus-eswitch DESTINATION lib/nimbus COMPONENT lab)
install(DIRECTORY src/lab/image/ DESTINATION share/nimbus/lab-image USE_SOURCE_PERMISSIONS
  COMPONENT lab)
install(DIRECTORY packaging/node-image DESTINATION share/nimbus COMPONENT lab)
foreach(script debian.sh get-coredns get-kubernetes lab-image node-image registry.sh
    setup-lab setup-vms)
  install(PROGRAMS scripts/${script} DESTINATION share/nimbus/scripts COMPONENT lab)
endforeach()
