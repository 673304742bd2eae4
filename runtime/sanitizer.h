// Which sanitizer the runtime is being built with, which each compiler says its own way.
#pragma once

#ifdef __has_feature
#define ADJOIN_HAS_FEATURE(name) __has_feature(name)
#else
#define ADJOIN_HAS_FEATURE(name) 0
#endif

// NOLINTBEGIN(modernize-macro-to-enum): `#if` reads them.
#if ADJOIN_HAS_FEATURE(thread_sanitizer) || defined(__SANITIZE_THREAD__)
#define ADJOIN_THREAD_SANITIZER 1
#else
#define ADJOIN_THREAD_SANITIZER 0
#endif

#if ADJOIN_HAS_FEATURE(address_sanitizer) || defined(__SANITIZE_ADDRESS__)
#define ADJOIN_ADDRESS_SANITIZER 1
#else
#define ADJOIN_ADDRESS_SANITIZER 0
#endif
// NOLINTEND(modernize-macro-to-enum)
