# The verifier's side, which needs no TPM.
add_library(nimbus_attestation authenticode.cpp credential.cpp event_log.cpp keys.cpp quote.cpp)
target_link_libraries(nimbus_attestation PUBLIC nimbus_net OpenSSL::Crypto PkgConfig::TSS2_MU)

add_library(nimbus_tpm tpm.cpp)
target_link_libraries(nimbus_tpm PUBLIC nimbus_attestation PkgConfig::TSS2_ESYS)
