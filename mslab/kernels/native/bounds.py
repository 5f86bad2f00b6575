"""With NUMBA_BOUNDSCHECK=1, every address passes through this check, written in LLVM's language.

`watch` is given words: a flag, then a (start, end) pair for each buffer, then 0. An address outside
all buffers raises the flag, and is replaced by a harmless one.
"""

SOURCE = """
@ranges = internal global ptr null
@harmless = internal global [512 x i8] zeroinitializer

define void @mslab_watch(ptr %given) {
  store ptr %given, ptr @ranges
  ret void
}

define i64 @mslab_checked(i64 %address, i64 %size) noinline {
entry:
  %flag = load ptr, ptr @ranges
  %last = add i64 %address, %size
  br label %next
next:
  %previous = phi ptr [%flag, %entry], [%to, %compare]
  %from = getelementptr i64, ptr %previous, i64 1
  %start = load i64, ptr %from
  %exhausted = icmp eq i64 %start, 0
  br i1 %exhausted, label %outside, label %compare
compare:
  %to = getelementptr i64, ptr %from, i64 1
  %end = load i64, ptr %to
  %after = icmp uge i64 %address, %start
  %before = icmp ule i64 %last, %end
  %within = and i1 %after, %before
  br i1 %within, label %inside, label %next
inside:
  ret i64 %address
outside:
  store i64 1, ptr %flag
  ret i64 ptrtoint (ptr @harmless to i64)
}
"""
