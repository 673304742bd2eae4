// Whether the runtime is being built with ThreadSanitizer, which each compiler says its own way.
#pragma once

#ifdef __has_feature
#if __has_feature(thread_sanitizer)
#define ADJOIN_THREAD_SANITIZER 1
#endif
#elif defined(__SANITIZE_THREAD__)
#define ADJOIN_THREAD_SANITIZER 1
#endif

#ifndef ADJOIN_THREAD_SANITIZER
#define ADJOIN_THREAD_SANITIZER 0
#endif
