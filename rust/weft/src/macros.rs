/// `event!(provider, name, field = value, ...)`: an instant. `field` alone means `field = field`.
#[macro_export]
macro_rules! event {
    ($provider:ident, $name:ident $(, $field:ident $(= $value:expr)?)* $(,)?) => {
        $crate::__tracepoint!(Event, $provider, $name, [$($field)*]
            $($crate::__value!($field $(= $value)?)),*)
    };
}

/// `span!(provider, name, field = value, ...)`: a span that lasts until its [`Span`](crate::Span)
/// is dropped.
#[macro_export]
macro_rules! span {
    ($provider:ident, $name:ident $(, $field:ident $(= $value:expr)?)* $(,)?) => {{
        $crate::__site!(__WEFT_BEGIN, SpanBegin, $provider, $name, $($field)*);
        $crate::__site!(__WEFT_END, SpanEnd, $provider, $name,);
        let mut token = 0;
        if $crate::is_recorded() && (__WEFT_BEGIN.is_enabled() || __WEFT_END.is_enabled()) {
            token = $crate::__private::new_token();
            __WEFT_BEGIN.emit([$crate::__value!(token) $(, $crate::__value!($field $(= $value)?))*]);
        }
        $crate::Span::__new(&__WEFT_END, token)
    }};
}

/// `begin!(provider, name, key, field = value, ...)`: begins a span that may end in another
/// function, thread or process. The [`Key`](crate::Key) pairs it with its [`end!`].
#[macro_export]
macro_rules! begin {
    ($provider:ident, $name:ident, $key:expr $(, $field:ident $(= $value:expr)?)* $(,)?) => {
        $crate::__tracepoint!(KeyedBegin, $provider, $name, [$($field)*]
            $crate::__value!(key = $crate::Key::key(&$key)) $(, $crate::__value!($field $(= $value)?))*)
    };
}

/// `end!(provider, name, key, field = value, ...)`: ends the span that [`begin!`] began.
#[macro_export]
macro_rules! end {
    ($provider:ident, $name:ident, $key:expr $(, $field:ident $(= $value:expr)?)* $(,)?) => {
        $crate::__tracepoint!(KeyedEnd, $provider, $name, [$($field)*]
            $crate::__value!(key = $crate::Key::key(&$key)) $(, $crate::__value!($field $(= $value)?))*)
    };
}

/// `counter!(provider, name, number)`: a reading, as the field `value`.
#[macro_export]
macro_rules! counter {
    ($provider:ident, $name:ident, $number:expr $(,)?) => {
        $crate::__tracepoint!(Counter, $provider, $name, [value] $crate::Number::reading(&$number))
    };
}

/// `mark!(provider, name, "format", arguments...)`: text as from `format!`, as the field `message`.
#[macro_export]
macro_rules! mark {
    ($provider:ident, $name:ident, $($format:tt)+) => {
        $crate::__tracepoint!(Mark, $provider, $name, [format text]
            $crate::Field::value("%s"), $crate::Field::value(&::std::format!($($format)+)))
    };
}

/// `snapshot!(reason)`: the event `weft:snapshot`, on which a flight recorder saves what it holds.
#[macro_export]
macro_rules! snapshot {
    ($reason:expr $(,)?) => {
        $crate::event!(weft, snapshot, reason = $reason)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __value {
    ($field:ident) => {
        $crate::Field::value(&$field)
    };
    ($field:ident = $value:expr) => {
        $crate::Field::value(&$value)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __site {
    ($site:ident, $kind:ident, $provider:ident, $name:ident, $($field:ident)*) => {
        static $site: $crate::__private::Site = $crate::__private::Site::new(
            ::std::concat!(::std::stringify!($provider), ":", ::std::stringify!($name)),
            $crate::__private::Kind::$kind,
            &[$(::std::stringify!($field)),*],
        );
    };
}

// The values are made and recorded in one expression, so that their temporaries live long enough.
#[doc(hidden)]
#[macro_export]
macro_rules! __tracepoint {
    ($kind:ident, $provider:ident, $name:ident, [$($field:ident)*] $($value:expr),*) => {{
        $crate::__site!(__WEFT_SITE, $kind, $provider, $name, $($field)*);
        if __WEFT_SITE.is_enabled() {
            __WEFT_SITE.emit([$($value),*]);
        }
    }};
}
