//! The allocator of a runtime, which holds each hook to its memory budget.
//!
//! QuickJS's own limit is on the whole runtime: it would fail a hook for what other instances hold.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use eventlets_engine::Watch;
use rquickjs::allocator::{Allocator, RustAllocator};

/// Allocations up to this size go on a little past a refusal, as raising the error needs some.
const SMALL_BYTES: usize = 64 << 10;
const GRACE_BYTES: usize = 4 << 20;

pub(super) struct Heap {
    pub used: Cell<usize>,
    pub limit: Cell<usize>,
    /// Whether the limit was hit, which a script can catch but not undo.
    pub is_exhausted: Cell<bool>,
    pub watch: Arc<Watch>,
}

impl Heap {
    #[inline]
    fn admits(&self, bytes: usize) -> bool {
        let (wanted, limit) = (self.used.get().saturating_add(bytes), self.limit.get());
        if wanted <= limit {
            return bytes <= SMALL_BYTES || !self.watch.is_overrun();
        }
        self.is_exhausted.set(true);
        bytes <= SMALL_BYTES && wanted - limit <= GRACE_BYTES
    }
}

pub(super) struct Metered(pub Rc<Heap>);

impl Metered {
    #[inline]
    fn count(&self, block: *mut u8, replaced_bytes: usize) -> *mut u8 {
        if !block.is_null() {
            // SAFETY: the block has just come from `RustAllocator`.
            self.0
                .used
                .set(self.0.used.get() + unsafe { RustAllocator::usable_size(block) } - replaced_bytes);
        }
        block
    }
}

// SAFETY: every block comes from and returns to `RustAllocator`; this only counts and refuses.
unsafe impl Allocator for Metered {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        if self.0.admits(size) { self.count(RustAllocator.alloc(size), 0) } else { std::ptr::null_mut() }
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        let admitted = self.0.admits(count.saturating_mul(size));
        if admitted { self.count(RustAllocator.calloc(count, size), 0) } else { std::ptr::null_mut() }
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        // SAFETY: QuickJS passes a live block of this allocator.
        unsafe {
            self.0.used.set(self.0.used.get() - RustAllocator::usable_size(block));
            RustAllocator.dealloc(block);
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        // SAFETY: QuickJS passes a live block of this allocator.
        unsafe {
            let before = RustAllocator::usable_size(block);
            let admitted = size <= before || self.0.admits(size - before);
            if admitted {
                self.count(RustAllocator.realloc(block, size), before)
            } else {
                std::ptr::null_mut()
            }
        }
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        // SAFETY: as for `dealloc`.
        unsafe { RustAllocator::usable_size(block) }
    }
}
